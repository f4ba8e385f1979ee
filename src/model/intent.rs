//! What kind of run this is.

use super::report::{Mode, Run, Trial};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum RunKind {
    /// The converge set, or a part of it.
    #[default]
    Converge,
    /// The same, planned to see whether anything would change.
    Drift,
    Runbook(String),
    Event(String),
    Rollback,
    /// The converge set of this open request, in an environment that allows it.
    Try(u64),
    /// The default branch's converge set, applied to end the try of this request.
    Free(u64),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Intent {
    pub kind: RunKind,
    pub mode: Mode,
}

impl RunKind {
    pub fn in_mode(self, mode: Mode) -> Intent {
        Intent { kind: self, mode }
    }

    /// Rules about changes hold for it, and its apply fires hooks. A runbook is how a person makes a
    /// forbidden change on purpose, and drift is nobody's request.
    pub fn deploys(&self) -> bool {
        matches!(self, Self::Converge | Self::Rollback | Self::Try(_) | Self::Free(_))
    }
}

impl Intent {
    pub fn name(&self) -> &'static str {
        if self.kind == RunKind::Drift { "drift" } else { self.mode.name() }
    }
}

/// A report spells the kind as five fields.
impl Run {
    pub fn kind(&self) -> RunKind {
        match self {
            Self { runbook: Some(id), .. } => RunKind::Runbook(id.clone()),
            Self { event: Some(name), .. } => RunKind::Event(name.clone()),
            Self { trial: Some(Trial { request, frees: false, .. }), .. } => RunKind::Try(*request),
            Self { trial: Some(Trial { request, .. }), .. } => RunKind::Free(*request),
            Self { rollback: true, .. } => RunKind::Rollback,
            Self { drift: true, .. } => RunKind::Drift,
            _ => RunKind::Converge,
        }
    }

    pub fn of_kind(self, kind: &RunKind) -> Self {
        Self {
            runbook: if let RunKind::Runbook(id) = kind { Some(id.clone()) } else { None },
            event: if let RunKind::Event(name) = kind { Some(name.clone()) } else { None },
            rollback: *kind == RunKind::Rollback,
            drift: *kind == RunKind::Drift,
            trial: match *kind {
                RunKind::Try(request) => Some(Trial { request, ..Trial::default() }),
                RunKind::Free(request) => Some(Trial { request, frees: true, ..Trial::default() }),
                _ => None,
            },
            ..self
        }
    }
}
