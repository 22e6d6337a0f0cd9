//! Finds the words that say what a text is about, in any script.

use std::{
    collections::{BTreeMap, HashSet},
    sync::LazyLock,
};

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Each stem, with the number of texts that have it.
pub type Words = BTreeMap<String, u32>;

/// These words are left out. They carry grammar, or any task or failure has them whatever it is about.
const STOP_WORDS: &str = "\
    about after again all also always and any are because been before being between both but can cannot could did does \
    done each every for from get got had has have how instead into its just like may more most must never new not now \
    off once one only other our out over own per same should since some still such than that the their them then there \
    these they this those through too two under until use used using very was way were what when where whether which \
    while who why will with without would yet you your \
    add app assert attempt bug call case change check code create ensure error exist exit expect fail failure feature \
    file fix function gate give handle implement index keep left lib line main make missing mod need pass problem \
    remove result return right run set show spec src status support take task test try update value work write wrong \
    aber als auch auf aus bei das dem den der des die ein eine einen einer für ist mit nach nicht oder sich sind und \
    von werden wird wurde zum zur avec dans des est les pas par pour que qui sont sur une con del las los para por sin \
    una com dos não uma без был была были для его если или как над она они под после при так что это ошибка тест файл \
    добавить исправить 问题 错误 失败 测试 添加 修复 文件 使用 支持 实现 修改 没有 增加 需要 导致 追加 修正 失敗 実装 変更 \
    テス スト 추가 수정 실패 테스 스트 니다 습니 합니 한다 하는 에서 으로";

/// Characters that join Chinese words, and are part of few.
const PARTICLES: &str = "的了在是和与把被而就都也或及";

static STOP_STEMS: LazyLock<HashSet<String>> = LazyLock::new(|| STOP_WORDS.split_whitespace().map(stem).collect());

const MIN_WORD_CHARS: usize = 3;

/// Returns the stems of some texts, without stop words.
pub fn of<'t>(texts: impl IntoIterator<Item = &'t str>) -> Words {
    let mut words = Words::new();
    for stem in texts.into_iter().flat_map(stems) {
        if !STOP_STEMS.contains(&stem) {
            *words.entry(stem).or_default() += 1;
        }
    }
    words
}

/// Returns about how many words the stems stand for. Pairs of characters overlap, so each counts half.
pub fn length(words: &Words) -> f64 {
    words.keys().map(|word| if word.starts_with(is_unspaced) { 0.5 } else { 1.0 }).sum()
}

/// Reports whether a text has a topic. `words_of_text` are the text's stems, as `of` returns them.
pub fn mentions(text: &str, words_of_text: &Words, topic: &str) -> bool {
    let wanted = of([topic]);
    if !wanted.is_empty() {
        return wanted.keys().all(|word| words_of_text.contains_key(word));
    }

    // A topic may be as short or as common as its author likes, and such a one is looked for in the text itself.
    let topic = topic.trim().to_lowercase();
    if topic.is_empty() {
        return false;
    }
    if topic.starts_with(is_unspaced) {
        return text.contains(&topic);
    }
    let wanted_stem = stem(&topic);
    text.split(is_separator).any(|word| stem(&word.to_lowercase()) == wanted_stem)
}

fn stems(text: &str) -> HashSet<String> {
    let characters: Vec<char> = text.nfkc().collect();
    let mut stems = HashSet::new();
    for run in characters.chunk_by(|before, after| !is_word_boundary(*before, *after)) {
        if is_unspaced(run[0]) {
            stems.extend(run.windows(2).map(String::from_iter));
        } else if run.len() >= MIN_WORD_CHARS && run.iter().any(|c| c.is_alphabetic()) {
            stems.insert(stem(&String::from_iter(run).to_lowercase()));
        }
    }
    stems
}

/// Stems a word by the rules of the language that its script suggests.
fn stem(word: &str) -> String {
    let algorithm = match word.chars().next() {
        Some('\u{0370}'..='\u{03FF}') => Algorithm::Greek,
        Some('\u{0400}'..='\u{04FF}') => Algorithm::Russian,
        Some('\u{0600}'..='\u{06FF}') => Algorithm::Arabic,
        _ => Algorithm::English,
    };
    Stemmer::create(algorithm).stem(word).into_owned()
}

fn is_word_boundary(before: char, after: char) -> bool {
    let changes_script = is_unspaced(before) != is_unspaced(after);
    let is_camel_case = before.is_lowercase() && after.is_uppercase();
    is_separator(before) || is_separator(after) || changes_script || is_camel_case
}

fn is_separator(c: char) -> bool {
    let can_be_in_a_word = c.is_alphanumeric() || is_combining_mark(c);
    // Hiragana mostly carries grammar.
    let is_hiragana = ('\u{3040}'..='\u{309F}').contains(&c);
    !can_be_in_a_word || is_hiragana || PARTICLES.contains(c)
}

/// Reports whether a character's script has no spaces between words, or joins endings to them.
/// Text in such a script is compared in pairs of characters.
fn is_unspaced(c: char) -> bool {
    matches!(
        c,
        '\u{0E00}'..='\u{0EFF}' // Thai and Lao
            | '\u{1000}'..='\u{109F}' // Myanmar
            | '\u{1780}'..='\u{17FF}' // Khmer
            | '\u{30A0}'..='\u{30FF}' // Katakana
            | '\u{3400}'..='\u{9FFF}' // Han
            | '\u{AC00}'..='\u{D7AF}' // Hangul
            | '\u{F900}'..='\u{FAFF}' // Han, compatibility forms
            | '\u{20000}'..='\u{3FFFF}' // Han, rare characters
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_forms_of_a_word_have_one_stem() {
        for (one, other) in [
            ("refreshToken", "refreshing the tokens"),
            ("café", "cafe\u{301}"),
            ("ＣＳＶ", "csv"),
            ("миграции", "Миграция"),
        ] {
            assert!(!of([one]).is_empty());
            assert_eq!(of([one]), of([other]), "{one}");
        }
    }

    #[test]
    fn stop_words_and_particles_are_left_out() {
        for (one, other) in [("Fix the failing test of CSV_export", "exports csv"), ("导出的订单", "订单 导出")]
        {
            assert!(!of([one]).is_empty());
            assert_eq!(of([one]), of([other]), "{one}");
        }
    }

    fn is_mentioned(topic: &str) -> bool {
        let text = "Add tests of the UI and its date picker";
        mentions(text, &of([text]), topic)
    }

    #[test]
    fn a_topic_may_be_short_or_common() {
        assert!(is_mentioned("ui"));
        assert!(is_mentioned("testing"));
    }

    #[test]
    fn a_topic_needs_all_of_its_words() {
        assert!(is_mentioned("date pickers"));
        assert!(!is_mentioned("date format"));
        assert!(!is_mentioned("build"));
    }

    #[test]
    fn a_blank_topic_is_never_mentioned() {
        assert!(!is_mentioned(" "));
    }
}
