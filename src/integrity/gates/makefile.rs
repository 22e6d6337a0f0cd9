//! Reads the rules and variables of a Makefile or justfile. Nothing is run, and functions are not evaluated.

/// One rule or one assignment.
#[derive(Clone, Default)]
pub struct Statement {
    pub path: String,
    pub line: usize,
    /// The targets of a rule, or the one name of a variable.
    pub names: Vec<String>,
    pub is_rule: bool,
    pub is_exported: bool,
    /// The `ifeq` and like lines around it, and an assignment's operator.
    pub context: String,
    /// The prerequisites, or the value.
    pub value: String,
    pub recipe: Vec<String>,
}

#[derive(Default)]
pub struct Makefile {
    pub statements: Vec<Statement>,
    pub includes: Vec<String>,
}

impl Makefile {
    pub fn add(&mut self, path: &str, text: &str) {
        let is_just = path.to_lowercase().ends_with("justfile");
        let (mut conditions, mut in_define) = (Vec::new(), false);
        for (number, line) in logical_lines(text) {
            let bare = line.split('#').next().unwrap_or_default().trim();
            let (first, rest) = bare.split_once(char::is_whitespace).unwrap_or((bare, ""));
            let is_recipe = line.starts_with('\t') || (is_just && line.starts_with(' '));
            let statement =
                Statement { path: path.to_owned(), line: number, context: conditions.concat(), ..Statement::default() };
            match (self.statements.last_mut(), first) {
                (_, "endef") => in_define = false,
                (Some(last), _) if in_define => last.value.extend([bare, "\n"]),
                (_, "" | "@") => {}
                (Some(last), _) if is_recipe && last.is_rule => {
                    last.context += if last.context.ends_with(&statement.context) { "" } else { &statement.context };
                    last.recipe.push(line.trim().replacen('@', "", usize::from(first.starts_with('@'))));
                }
                (_, "ifeq" | "ifneq" | "ifdef" | "ifndef") if conditions.len() < 32 => {
                    conditions.push(format!("{bare} "))
                }
                (_, "else") => conditions.last_mut().into_iter().for_each(|last| *last = format!("not {last}{rest} ")),
                (_, "endif") => drop(conditions.pop()),
                (_, "include" | "-include" | "sinclude") => self.includes.extend(words(rest)),
                (_, "define") => {
                    in_define = true;
                    self.statements.push(Statement { names: words(rest).into_iter().take(1).collect(), ..statement });
                }
                _ => self.statements.extend(statement.parse(bare)),
            }
        }
    }

    /// The text with its simple variables filled in, as far as a few rounds and a size limit allow.
    pub fn expand(&self, text: &str) -> String {
        let mut text = text.replace("$(MAKE)", "make").replace("${MAKE}", "make");
        for _ in 0..4 {
            if !text.contains('$') {
                break;
            }
            for variable in self.statements.iter().filter(|statement| !statement.is_rule) {
                for name in variable.names.iter().filter(|_| variable.value.len() < 4096) {
                    if text.len() < 1 << 16 && text.contains(name) {
                        text = text.replacen(&format!("$({name})"), &variable.value, 8);
                        text = text.replacen(&format!("${{{name}}}"), &variable.value, 8);
                    }
                }
            }
        }
        text
    }
}

impl Statement {
    fn parse(mut self, line: &str) -> Option<Self> {
        let outside_brackets = |wanted: char| {
            let mut depth = 0;
            line.find(|c| {
                depth += i32::from(c == '(') - i32::from(c == ')');
                c == wanted && depth == 0
            })
        };
        let (colon, equals) = (outside_brackets(':'), outside_brackets('='));
        match (colon, equals) {
            (_, Some(equals)) if colon.is_none_or(|colon| colon + 2 >= equals) => {
                let left = line[..equals].trim_end_matches([':', '?', '+', '!']);
                self.context += &line[left.len()..=equals];
                self.is_exported = left.starts_with("export ") || left.starts_with("set ");
                self.names = words(left).pop().into_iter().collect();
                self.value = line[equals + 1..].trim().to_owned();
            }
            (Some(colon), _) => {
                let rest = line[colon..].trim_start_matches(':');
                let (value, recipe) =
                    rest.split_once(';').map_or((rest, None), |(value, recipe)| (value, Some(recipe)));
                (self.is_rule, self.names, self.value) = (true, words(&line[..colon]), value.trim().to_owned());
                self.recipe.extend(recipe.map(str::to_owned));
            }
            _ => return None,
        }
        Some(self)
    }

    pub fn text(&self) -> String {
        format!("{} {} ; {}", self.context, self.value, self.recipe.join(" ; "))
    }
}

pub fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

fn logical_lines(text: &str) -> Vec<(usize, String)> {
    let mut lines: Vec<(usize, String)> = Vec::new();
    for (index, line) in text.lines().enumerate() {
        match lines.last_mut().filter(|(_, last)| last.ends_with('\\')) {
            Some((_, last)) => {
                last.pop();
                last.extend([" ", line]);
            }
            None => lines.push((index + 1, line.to_owned())),
        }
    }
    lines
}
