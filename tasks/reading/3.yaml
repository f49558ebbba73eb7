question: What is the purpose of the message?
text: |
    The lamp I ordered arrived today with a cracked base. I do not want my money
    back. Please just send another of the same kind.
choices:
  - to ask for a refund
  - to praise a product
  - to change an address
  - to ask for a replacement
  - to cancel an order
answer: 4
