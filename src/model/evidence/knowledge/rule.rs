//! A rule: what to do instead. Its confidence is worked out on read, so nothing has to run to age it.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{operation::KnowledgeChange, pitfall::join_lists};
use crate::model::{
    base::{
        ids::{Digest, LessonId},
        text::{display_as_json, one_line},
        time::Time,
    },
    terms::gate::Gate,
};

pub const START_CONFIDENCE: f64 = 0.72;
pub const LEAST_CONFIDENCE: f64 = 0.35;
const HALF_LIFE_DAYS: u32 = 90;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Wording {
    pub statement: String,
    pub origin: Origin,
    pub paths: Vec<String>,
    /// A task that speaks of any one of these is bound by it.
    pub topics: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Origin {
    /// A person wrote it. It is active at once, and does not decay.
    Curated,
    Learned {
        /// The fingerprint of the pitfall.
        pitfall: Option<Digest>,
        /// Its own, where it was imported with one.
        half_life_days: Option<NonZeroU32>,
    },
}

impl Wording {
    pub fn learned(statement: String, pitfall: &Digest) -> Self {
        let origin = Origin::Learned { pitfall: Some(pitfall.clone()), half_life_days: None };
        Self { statement, origin, paths: Vec::new(), topics: Vec::new() }
    }

    /// The statement is part of it, so evidence for one wording never promotes another.
    pub fn fingerprint(&self) -> Digest {
        let origin = match &self.origin {
            Origin::Curated => "curated",
            Origin::Learned { pitfall, .. } => pitfall.as_deref().unwrap_or("learned"),
        };
        Digest::of_fields(["rule", origin, &one_line(&self.statement).to_lowercase()])
    }

    pub fn pitfall(&self) -> Option<&Digest> {
        if let Origin::Learned { pitfall, .. } = &self.origin { pitfall.as_ref() } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Effect")]
pub enum RuleEffect {
    Effective,
    Ineffective,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RuleState {
    Probation,
    Active,
    /// It was active, and its confidence has fallen too low.
    Faded,
    Retired,
}
display_as_json!(RuleEffect, RuleState);

/// The moment at which rules are read, and how fast they age.
#[derive(Clone, Copy)]
pub struct Ageing {
    pub now: Time,
    pub half_life_days: Option<NonZeroU32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Rule {
    pub id: LessonId,
    pub fingerprint: Digest,
    #[serde(flatten)]
    pub wording: Wording,
    /// Before any decay.
    #[serde(skip)]
    state: RuleState,
    pub stated_at: Time,
    /// Its last promotion or effective feedback.
    pub validated_at: Option<Time>,
    /// What was said for and against it, oldest first.
    pub evidence: Vec<String>,
    pub proposed_gate: Option<Gate>,
}

impl Rule {
    pub(super) fn new(fingerprint: &Digest, wording: &Wording, at: Time) -> Self {
        Self {
            id: LessonId::of_rule(fingerprint),
            fingerprint: fingerprint.clone(),
            state: if wording.origin == Origin::Curated { RuleState::Active } else { RuleState::Probation },
            wording: wording.clone(),
            stated_at: at,
            validated_at: None,
            evidence: Vec::new(),
            proposed_gate: None,
        }
    }

    pub(super) fn restate(&mut self, wording: &Wording) {
        join_lists(&mut self.wording.paths, &wording.paths);
        join_lists(&mut self.wording.topics, &wording.topics);
    }

    /// Only a promotion makes a rule active, so praise from a clone that had not seen it retired does not revive it.
    pub(super) fn apply(&mut self, change: &KnowledgeChange, at: Time) {
        match change {
            KnowledgeChange::Promote { evidence } => {
                (self.state, self.validated_at) = (RuleState::Active, Some(at));
                self.evidence.push(format!("promoted: {evidence}"));
            }
            KnowledgeChange::Feedback { effect, evidence } => {
                match effect {
                    RuleEffect::Effective => self.validated_at = Some(at),
                    RuleEffect::Ineffective => self.state = RuleState::Retired,
                }
                self.evidence.push(format!("{effect}: {evidence}"));
            }
            KnowledgeChange::ProposeGate { gate } => self.proposed_gate = Some(gate.clone()),
            _ => {}
        }
    }

    pub fn confidence(&self, ageing: Ageing) -> f64 {
        let Origin::Learned { half_life_days, .. } = self.wording.origin else { return 1.0 };
        let Some(validated) = self.validated_at else { return START_CONFIDENCE };
        let days = ageing.now.0.duration_since(validated.0).as_secs_f64().max(0.0) / 86_400.0;
        let half_life = half_life_days.or(ageing.half_life_days).map_or(HALF_LIFE_DAYS, NonZeroU32::get);
        START_CONFIDENCE * 0.5_f64.powf(days / f64::from(half_life))
    }

    pub fn state(&self, ageing: Ageing) -> RuleState {
        match self.state {
            RuleState::Active if self.confidence(ageing) < LEAST_CONFIDENCE => RuleState::Faded,
            state => state,
        }
    }
}
