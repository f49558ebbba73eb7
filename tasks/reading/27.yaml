question: Who arrived first?
text: |
    Ann arrived after Bo but before Cy. Dee came just before Bo, and Eli came
    last.
choices:
  - Ann
  - Bo
  - Cy
  - Eli
  - Dee
answer: 5
