question: How does Joon's feeling change?
text: |
    Joon had counted the days to the concert and sang all the way there. On the
    door hung a sign that said Cancelled. He walked home slowly.
choices:
  - from excited to disappointed
  - from afraid to calm
  - from angry to thankful
  - from lonely to cheerful
  - from confused to sure
answer: 1
