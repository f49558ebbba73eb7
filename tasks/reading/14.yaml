question: Which statement is true of Clara Voss?
text: |
    Clara Voss grew up on a farm and studied law. At forty she left her office
    to paint, and sold her first picture ten years later.
choices:
  - She grew up in a city.
  - She studied art at college.
  - She sold her first picture at fifty.
  - She never worked in an office.
  - She stopped painting at forty.
answer: 3
