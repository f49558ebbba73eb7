question: Which words best fill the blank?
text: |
    Bamboo looks thin and weak. ______, it bends in storms that break much
    thicker trees.
choices:
  - However
  - For example
  - Likewise
  - In short
  - As a result
answer: 1
