question: Which statement does NOT match the notice?
text: |
    River Run: Saturday at 8 a.m. The course is 5 km. Entry is free, and every
    runner gets a cap. If it rains, we run on Sunday.
choices:
  - The run starts in the morning.
  - The course is 5 km long.
  - Runners pay nothing.
  - Rain cancels the run for good.
  - Runners receive a cap.
answer: 4
