// A canvas that is sharp on any screen, and redraws itself when its width or the theme changes.

import { hideTip } from "./dom.js";

/** @type {Set<Surface>} */
const surfaces = new Set();

/** @type {Map<string, string>} */
const themeColors = new Map();

/**
 * The value of one of style.css's custom properties.
 * @param {string} name
 */
export function themeColor(name) {
  const color = themeColors.get(name) ||
    getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  themeColors.set(name, color);
  return color;
}

export function themeChanged() {
  themeColors.clear();
  for (const surface of surfaces) surface.redraw();
}

export class Surface {
  /**
   * @param {HTMLElement} canvas
   * @param {() => void} draw must call begin() first
   */
  constructor(canvas, draw) {
    this.canvas = /** @type {HTMLCanvasElement} */ (canvas);
    this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.draw = draw;
    this.width = 0;
    this.pending = false;
    surfaces.add(this);
    canvas.addEventListener("pointerleave", hideTip);
    new ResizeObserver(() => canvas.clientWidth !== this.width && this.redraw()).observe(canvas);
  }

  /** Draws before the next frame, once however often it is asked. */
  redraw() {
    if (this.pending) return;
    this.pending = true;
    requestAnimationFrame(() => {
      this.pending = false;
      this.width = this.canvas.clientWidth;
      if (this.width) this.draw();
    });
  }

  /**
   * Clears the canvas and gives it a height.
   * @param {number} height
   */
  begin(height) {
    const ratio = window.devicePixelRatio;
    this.canvas.style.height = `${height}px`;
    this.canvas.width = Math.round(this.width * ratio);
    this.canvas.height = Math.round(height * ratio);
    this.pen.scale(ratio, ratio);
    this.pen.font = `12px ${themeColor("sans")}`;
    this.pen.textBaseline = "middle";
  }

  /**
   * @param {string} color
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {number} height
   */
  box(color, x, y, width, height) {
    this.pen.fillStyle = themeColor(color);
    this.pen.fillRect(x, y, width, height);
  }

  /**
   * @param {string} color
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {number} height
   */
  outline(color, x, y, width, height) {
    this.pen.strokeStyle = themeColor(color);
    this.pen.lineWidth = 2;
    this.pen.strokeRect(x + 1, y + 1, Math.max(0, width - 2), Math.max(0, height - 2));
  }

  /**
   * Diagonal lines, so that no state is told by colour alone.
   * @param {string} color
   */
  hatching(color) {
    const tile = document.createElement("canvas");
    tile.width = tile.height = 6;
    const pen = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
    pen.fillStyle = themeColor(color);
    for (let i = 0; i < 6; i++) pen.fillRect(i, 5 - i, 1, 1);
    return /** @type {CanvasPattern} */ (this.pen.createPattern(tile, "repeat"));
  }

  /**
   * Writes text, cut short to fit in `room`.
   * @param {string} text
   * @param {string} color
   * @param {number} x
   * @param {number} y
   * @param {CanvasTextAlign} align
   */
  label(text, color, x, y, align = "left", room = 1000) {
    if (room < 18) return;
    let shown = text.slice(0, Math.ceil(room / 3));
    for (let size = this.pen.measureText(shown).width; size > room && shown.length > 2;) {
      const keep = Math.min(shown.length - 2, Math.floor((shown.length * room) / size) - 1);
      shown = shown.slice(0, Math.max(1, keep)) + "…";
      size = this.pen.measureText(shown).width;
    }
    this.pen.fillStyle = themeColor(color);
    this.pen.textAlign = align;
    this.pen.fillText(shown, x, y);
  }
}
