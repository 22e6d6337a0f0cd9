project_id: letters
title: Letters
mission: Write two letters
definition_of_done: [Both letters exist]
non_goals: [Posting them]
autonomy: { mode: continuous, ask_questions: false, human_gate: release_only }
milestones:
  - milestone_id: M02
    title: Second letter
    objective: Write M02.txt
    dependencies: [M01]
    job:
      name: second
      objective: Answer the first letter
      scientific_invariants: [Letters are plain text, The answer is polite]
      allowed_paths: [{ kind: glob, pattern: "M02.*" }]
      test_commands: { baseline: ls, fast: sh check.sh, final: test -f M02.txt }
      evidence: { required_score: 80 }
  - milestone_id: M01
    title: First letter
    objective: Write M01.txt
    job:
      name: first
      objective: Write M01.txt
      repository: .
      scientific_invariants: [Letters are plain text]
      allowed_paths: [{ kind: file, path: M01.txt }]
      test_commands: { baseline: sh check.sh, fast: sh check.sh, final: sh check.sh }
      agents:
        codex: { command: [sh, wrapper.sh, codex], allowed_environment: [WRAPPER_TOKEN] }
        agy: { command: [sh, wrapper.sh, agy], timeout_seconds: 7200 }
        claude_reviewer: { command: [sh, wrapper.sh, reviewer] }
      review: { max_correction_rounds: 2, require_agy: true }
