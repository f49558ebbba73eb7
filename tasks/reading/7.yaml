question: What does the writer argue?
text: |
    We praise children for being clever, and then they avoid hard tasks for fear
    of looking slow. Praise their effort, and they keep trying.
choices:
  - Children need easier tasks.
  - Clever children need no praise.
  - Tests should be shorter.
  - Adults should praise effort.
  - Praise always does harm.
answer: 4
