profiles:
  fast model:
    command: /opt/bin/jcode
    arguments: [--provider, local, run, --ndjson]
  judge:
    command: sh
    arguments: [judge.sh]
    colour: blue
pipeline:
  executor: fast model
  investigator: judge
  dependency: judge
  adversarial: judge
  consensus: judge
  consensus_fallback: fast model
prompts:
  directory: ./prompts
telemetry: false
