id: pf-002
type: auto-pilot-constraint-set
payload:
  domain: logging
  tags: [each, request]
  constraints:
    - { type: invariant, statement: Mask secrets in the log, confidence: 0.72, sourceFactorIds: [PF-002] }
  blindSpots: [auto-generated-from-pitfall]
