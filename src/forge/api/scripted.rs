//! A forge for unit tests, which gives the replies that it was handed.

use std::{cell::RefCell, rc::Rc};

use serde_json::Value;

use super::{Api, ApiCall, Paging, Reply, Transport};
use crate::forge::{ForgeLocation, ForgeResult, Project, writers::NamedWriters};

#[derive(Clone, Default)]
pub struct Script {
    replies: Rc<RefCell<Vec<(String, Reply)>>>,
    sent: Rc<RefCell<Vec<Value>>>,
}

impl Script {
    /// Adds a reply to a call such as `GET items`, which may leave out the query. The last reply to a call repeats.
    pub fn reply(&self, call: &str, reply: Reply) {
        self.replies.borrow_mut().push((call.to_owned(), reply));
    }

    pub fn json(&self, call: &str, body: Value) {
        self.reply(call, Reply::of(200, &[], &body.to_string()));
    }

    pub fn api(&self, paging: Paging) -> Api {
        Api::new("example.com", paging, self.clone())
    }

    /// Returns the bodies that were sent, oldest first.
    pub fn sent(&self) -> Vec<Value> {
        self.sent.borrow().clone()
    }
}

impl Transport for Script {
    fn send(&self, call: &ApiCall) -> ForgeResult<Reply> {
        self.sent.borrow_mut().extend(call.body.cloned());
        let whole = format!("{} {}", call.method.name(), call.path);
        let mut replies = self.replies.borrow_mut();
        let fits = |index: &usize| [&whole, super::without_query(&whole)].contains(&replies[*index].0.as_str());
        let fitting: Vec<usize> = (0..replies.len()).filter(fits).collect();
        match fitting[..] {
            [] => panic!("no reply to {whole}"),
            [last] => Ok(replies[last].1.clone()),
            [first, ..] => Ok(replies.remove(first).1),
        }
    }

    fn login_hint(&self) -> String {
        "log in".into()
    }
}

pub fn project() -> Project {
    Project {
        location: ForgeLocation { remote: "origin".into(), push_remote: "origin".into() },
        path: "team/app".into(),
        push_path: "team/app".into(),
        named_writers: NamedWriters::default(),
    }
}
