// Filters for the questions that flipped. Without scripts, the page shows them all.
const form = document.getElementById("filters");
if (form) {
  const STEP = 10;
  const more = document.getElementById("more");
  const count = form.querySelector("output");
  const cards = [...document.querySelectorAll(".flip")];
  const folded = (text) => text.normalize().toLowerCase();
  const texts = cards.map((card) => folded(card.textContent));
  let limit = STEP;

  const show = () => {
    const { search, ...wanted } = Object.fromEntries(new FormData(form));
    let found = 0;
    cards.forEach((card, index) => {
      const matches =
        Object.entries(wanted).every(([name, value]) => !value || card.dataset[name] === value) &&
        texts[index].includes(folded(search.trim()));
      card.hidden = !matches || ++found > limit;
    });
    count.value = count.dataset.text.replace("{shown}", found);
    more.hidden = found <= limit;
  };

  form.addEventListener("input", () => {
    limit = STEP;
    show();
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", () => {
    limit += 2 * STEP;
    show();
  });
  form.hidden = false;
  show();
}
