id: pf-009
type: auto-pilot-constraint-set
payload:
  constraints:
    - { type: boundary, statement: Log every request whole }
governance:
  origin: pitfall
  status: active
  learnedAt: 2020-01-01T00:00:00.000Z
  lastValidatedAt: 2020-02-01T00:00:00.000Z
  halfLifeDays: 30
  conflictsWith: [PF-002]
  conflictEvidence:
    PF-002: { evidence: One masks and the other does not, recordedAt: 2020-02-02T00:00:00.000Z }
