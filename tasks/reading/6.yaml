question: What is the mood of the scene?
text: |
    Snow fell on the sleeping village. A cat lay by the stove, and the only
    sound was the slow tick of the clock.
choices:
  - peaceful
  - frightening
  - festive
  - urgent
  - comic
answer: 1
