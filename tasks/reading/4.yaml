question: How does Mina's feeling change?
text: |
    Mina searched every pocket for her passport, her hands shaking as the line
    moved. Then she saw it inside her book, and let out a long breath.
choices:
  - from anxious to relieved
  - from bored to excited
  - from proud to ashamed
  - from calm to angry
  - from hopeful to sad
answer: 1
