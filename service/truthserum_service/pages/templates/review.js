addEventListener("keydown", event => {
  if (event.repeat || event.ctrlKey || event.altKey || event.metaKey || event.target.matches("input, select")) return;
  const buttons = [...document.querySelectorAll("[aria-keyshortcuts]")];
  buttons.find(button => button.ariaKeyShortcuts === event.key.toLowerCase())?.click();
});
