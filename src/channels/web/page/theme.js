// Light or dark: as the device has it, unless chosen here.

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

export function applyTheme() {
  document.documentElement.dataset.theme = chosenTheme() || (prefersDark.matches ? "dark" : "light");
}

export const chosenTheme = () => localStorage.getItem("theme") ?? "";

/** @param {string} theme `light`, `dark`, or empty for the device's */
export function chooseTheme(theme) {
  localStorage.setItem("theme", theme);
  applyTheme();
}

prefersDark.addEventListener("change", applyTheme);
