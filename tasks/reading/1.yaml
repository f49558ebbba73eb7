question: What is the purpose of the note?
text: |
    Dear residents, the water will be off on Tuesday from nine until noon while
    we replace a pipe. Please fill a few bottles the night before.
choices:
  - to ask for help with a repair
  - to sell water bottles
  - to announce a higher water bill
  - to apologize for noise
  - to warn of a break in the water supply
answer: 5
