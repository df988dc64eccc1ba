// One image, as large as the window allows.

import { client } from "../client.js";
import { Img, Name } from "../components.js";
import { h } from "../dom.js";
import { dialog, openDialog } from "./dialog.js";

let currentActions;

/** `actions` has the `assignClass` and `keyBindings` that apply to this image. */
export function openLightbox(index, actions) {
  const name = client.images.get(index)?.name;
  currentActions = actions;
  if (name) openDialog(h("figure.lightbox", Img(index, "large", name), h("figcaption", Name(name))));
}

export const getLightboxActions = () => (dialog.open && dialog.querySelector(".lightbox") ? currentActions : undefined);
