//! A rule: advice for agents. Its confidence is worked out when it is read, so nothing has to run to age it.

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
const DEFAULT_HALF_LIFE_DAYS: u32 = 90;
const SECONDS_IN_A_DAY: f64 = 86_400.0;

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

    /// Returns the rule's fingerprint. It covers the statement, so evidence for one wording never promotes another.
    pub fn fingerprint(&self) -> Digest {
        let origin = match &self.origin {
            Origin::Curated => "curated",
            Origin::Learned { pitfall, .. } => pitfall.as_deref().unwrap_or("learned"),
        };
        Digest::of_fields(["rule", origin, &one_line(&self.statement).to_lowercase()])
    }

    pub fn pitfall(&self) -> Option<&Digest> {
        match &self.origin {
            Origin::Learned { pitfall, .. } => pitfall.as_ref(),
            Origin::Curated => None,
        }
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

    /// Applies a change. Only a promotion makes a rule active, so good feedback from a clone that had not seen the
    /// rule retired does not revive it.
    pub(super) fn apply(&mut self, change: &KnowledgeChange, at: Time) {
        match change {
            KnowledgeChange::Promote { evidence } => {
                self.state = RuleState::Active;
                self.validated_at = Some(at);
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

    /// Returns a number from 0 to 1. That of a learned rule halves with each half-life since it was last validated.
    pub fn confidence(&self, ageing: Ageing) -> f64 {
        let Origin::Learned { half_life_days, .. } = self.wording.origin else {
            return 1.0;
        };
        let Some(validated_at) = self.validated_at else {
            return START_CONFIDENCE;
        };
        let half_life_days = match half_life_days.or(ageing.half_life_days) {
            Some(days) => days.get(),
            None => DEFAULT_HALF_LIFE_DAYS,
        };
        let age_seconds = ageing.now.0.duration_since(validated_at.0).as_secs_f64().max(0.0);
        let age_days = age_seconds / SECONDS_IN_A_DAY;
        START_CONFIDENCE * 0.5_f64.powf(age_days / f64::from(half_life_days))
    }

    pub fn state(&self, ageing: Ageing) -> RuleState {
        match self.state {
            RuleState::Active if self.confidence(ageing) < LEAST_CONFIDENCE => RuleState::Faded,
            state => state,
        }
    }
}
