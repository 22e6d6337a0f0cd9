id: style
type: auto-pilot-constraint-set
payload:
  domain: export
  tags: [csv, 404]
  constraints:
    - { type: anti-pattern, statement: Building rows by hand, confidence: 0.9 }
