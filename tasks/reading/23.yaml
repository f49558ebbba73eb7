question: What does 'it' refer to in the last sentence?
text: |
    Leo put the cake on the table, beside a vase and a letter. When he came
    back, the dog had eaten half of it.
choices:
  - the table
  - the vase
  - the cake
  - the letter
  - the dog
answer: 3
