question: Which word best fills the blank?
text: |
    No single ant can move a beetle, but twenty can carry it home. Their
    strength lies in ______.
choices:
  - silence
  - teamwork
  - speed
  - color
  - luck
answer: 2
