for (const heading of document.querySelectorAll("table.sortable th")) {
  heading.addEventListener("click", () => {
    const table = heading.closest("table");
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of table.querySelectorAll("th")) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const key = (row) => JSON.parse(row.cells[heading.cellIndex].dataset.key);
    const rows = [...table.tBodies[0].rows].sort((first, second) => {
      const [a, b] = [key(first), key(second)];
      if (a === null || b === null) return (a === null) - (b === null); // Unknown values go last either way.
      return sign * (typeof a === "string" ? a.localeCompare(b) : a - b);
    });
    table.tBodies[0].append(...rows);
  });
}

for (const box of document.querySelectorAll(".switches input")) {
  const apply = () => {
    for (const part of ["curve", "band"]) {
      document.getElementById(`${box.dataset.chart}-${part}-${box.value}`).style.display = box.checked ? "" : "none";
    }
  };
  box.addEventListener("change", apply);
  apply();
}
