//! The words that say what a text is about, in any script.

use std::{
    collections::{BTreeMap, HashSet},
    sync::LazyLock,
};

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Each stem, with the number of texts that have it.
pub type Words = BTreeMap<String, u32>;

/// Grammar, and what any task or failure says whatever it is about.
const EMPTY_WORDS: &str = "\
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

static EMPTY: LazyLock<HashSet<String>> = LazyLock::new(|| EMPTY_WORDS.split_whitespace().map(stem).collect());

/// Scripts with no spaces between words, or with endings joined to them. They are compared in pairs of characters.
fn is_unspaced(c: char) -> bool {
    matches!(c as u32, 0x0E00..=0x0EFF | 0x1000..=0x109F | 0x1780..=0x17FF | 0x30A0..=0x30FF | 0x3400..=0x9FFF
        | 0xAC00..=0xD7AF | 0xF900..=0xFAFF | 0x20000..=0x3FFFF)
}

/// Hiragana mostly carries grammar.
fn is_gap(c: char) -> bool {
    !(c.is_alphanumeric() || is_combining_mark(c)) || ('\u{3040}'..='\u{309f}').contains(&c) || PARTICLES.contains(c)
}

fn stem(word: &str) -> String {
    let algorithm = match word.chars().next().map_or(0, u32::from) {
        0x0370..=0x03FF => Algorithm::Greek,
        0x0400..=0x04FF => Algorithm::Russian,
        0x0600..=0x06FF => Algorithm::Arabic,
        _ => Algorithm::English,
    };
    Stemmer::create(algorithm).stem(word).into_owned()
}

fn stems(text: &str) -> HashSet<String> {
    let (characters, mut stems) = (text.nfkc().collect::<Vec<char>>(), HashSet::new());
    let breaks = |a: char, b: char| {
        is_gap(a) || is_gap(b) || is_unspaced(a) != is_unspaced(b) || a.is_lowercase() && b.is_uppercase()
    };
    for run in characters.chunk_by(|a, b| !breaks(*a, *b)) {
        if is_unspaced(run[0]) {
            stems.extend(run.windows(2).map(String::from_iter));
        } else if run.len() >= 3 && run.iter().any(|c| c.is_alphabetic()) {
            stems.insert(stem(&String::from_iter(run).to_lowercase()));
        }
    }
    stems
}

pub fn of<'t>(texts: impl IntoIterator<Item = &'t str>) -> Words {
    let mut words = Words::new();
    for word in texts.into_iter().flat_map(stems).filter(|word| !EMPTY.contains(word)) {
        *words.entry(word).or_default() += 1;
    }
    words
}

/// About how many words they stand for. Pairs of characters overlap, so each counts half.
pub fn length(words: &Words) -> f64 {
    words.keys().map(|word| if word.starts_with(is_unspaced) { 0.5 } else { 1.0 }).sum()
}

/// Whether a text has a topic, which unlike the words above may be as short or as common as its author likes.
pub fn mentions(text: &str, words: &Words, topic: &str) -> bool {
    let (wanted, topic) = (of([topic]), topic.trim().to_lowercase());
    let is_word = |word: &str| stem(&word.to_lowercase()) == stem(&topic);
    match wanted.is_empty() {
        true if topic.starts_with(is_unspaced) => text.contains(&topic),
        true => !topic.is_empty() && text.split(is_gap).any(is_word),
        false => wanted.keys().all(|word| words.contains_key(word)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forms_of_a_word_meet_and_empty_words_go() {
        for (one, other) in [
            ("refreshToken", "refreshing the tokens"),
            ("Fix the failing test of CSV_export", "exports csv"),
            ("café", "cafe\u{301}"),
            ("ＣＳＶ", "csv"),
            ("миграции", "Миграция"),
            ("导出的订单", "订单 导出"),
        ] {
            assert!(!of([one]).is_empty());
            assert_eq!(of([one]), of([other]), "{one}");
        }
    }

    #[test]
    fn a_topic_may_be_short_or_common() {
        let text = "Add tests of the UI and its date picker";
        let has = |topic| mentions(text, &of([text]), topic);
        assert!(has("ui") && has("testing") && has("date pickers"));
        assert!(!has("build") && !has("date format") && !has(" "));
    }
}
