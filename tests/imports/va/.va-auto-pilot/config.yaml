version: 1
projectPrefix: SHOP
sprint:
  stateFile: plan/state.json
  boardFile: plan/sprint.md
qualityGate:
  buildCommand: "! grep -s unbuilt *.txt"
  reviewCommand: some-reviewer --uncommitted
  acceptanceTestCommand: ""
  evalGates:
    - { name: 评估, command: test -f README.md, required: false }
  adaptiveGates:
    - { name: no secrets, command: "! grep -s secret *.txt", required: "no", triggeredBy: PF-002 }
approvalPolicy:
  docsOnly: auto
