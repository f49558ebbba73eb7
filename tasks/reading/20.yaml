question: Which word best fills the blank?
text: |
    When the shop offered thirty jams, few people could decide. With only six,
    sales rose. Too much ______ can stop us from buying.
choices:
  - sugar
  - noise
  - money
  - waiting
  - choice
answer: 5
