question: Which word best fills the blank?
text: |
    A map that showed every stone would be as large as the land itself. Maps are
    useful because they ______ details.
choices:
  - invent
  - enlarge
  - repeat
  - omit
  - collect
answer: 4
