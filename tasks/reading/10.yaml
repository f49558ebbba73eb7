question: What is the passage about?
text: |
    Some moths look like bark, and some fish match the sand. A hunter that
    cannot see them passes by.
choices:
  - why fish live in groups
  - how animals hide by their looks
  - how moths find light
  - why trees lose bark
  - how hunters train dogs
answer: 2
