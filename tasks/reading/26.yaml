question: What most likely happened?
text: |
    When Ben woke, the street was shining, the gutters were dripping, and people
    were folding their umbrellas.
choices:
  - Snow had begun to fall.
  - It had just stopped raining.
  - The power had gone out.
  - A parade had passed.
  - The night had been dry.
answer: 2
