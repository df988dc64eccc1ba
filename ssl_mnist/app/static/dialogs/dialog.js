// The modal dialog element, which all dialogs share. Escape or a click on the backdrop closes it.

export const dialog = document.getElementById("dialog");

export function openDialog(content) {
  dialog.replaceChildren(content);
  dialog.showModal();
}

dialog.onclick = (event) => event.target === dialog && dialog.close();
