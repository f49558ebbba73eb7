question: Which is the best title?
text: |
    While you sleep, your brain is busy. It sorts the day's events, keeps what
    matters and lets the rest go.
choices:
  - How to Wake Up Early
  - The Brain's Night Shift
  - Foods for Thought
  - The Danger of Naps
  - Choosing a Bed
answer: 2
