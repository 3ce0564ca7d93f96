// What the timeline and the lifetimes share: axes, the chosen moment, zooming and panning.

import { hideTip, onKeys } from "./dom.js";
import { byteTicks, formatInstant } from "./format.js";
import { LIVE_LAYER, columnsOf, momentNear } from "./memory.js";
import {
  axisOnShow, change, chooseMoment, placesInSight, showPlaces, showSpan, state, watch,
} from "./state.js";
import { Surface, themeColor } from "./surface.js";

const PLOT_LEFT = 66;
const PLOT_RIGHT = 8;
export const PLOT_TOP = 22;
export const AXIS_HEIGHT = 26;

/**
 * @param {number} factor below 1 to zoom in
 * @param {number} [pivot] the time that stays put
 */
export function zoomBy(factor, pivot) {
  const [from, to] = placesInSight();
  const place = axisOnShow().placeOf(pivot === undefined ? state.space.moments[state.moment].time :
    pivot);
  const fixed = place >= from && place <= to ? place : (from + to) / 2;
  showPlaces(fixed - (fixed - from) * factor, fixed + (to - fixed) * factor);
}

export function zoomOut() {
  showSpan(state.process.start, state.process.end);
}

export function choosePeak() {
  chooseMoment(state.space.peak);
  change({ flame: "peak" });
}

/** @param {number} share of the span in sight */
function panBy(share) {
  const [from, to] = placesInSight();
  showPlaces(from + (to - from) * share, to + (to - from) * share);
}

export class TimePlot extends Surface {
  /**
   * @param {HTMLElement} canvas
   * @param {() => void} draw
   * @param {(pointer: MouseEvent) => void} hover
   * @param {(pointer: MouseEvent) => void} [click] called after the moment is chosen
   */
  constructor(canvas, draw, hover, click) {
    super(canvas, draw);
    this.left = PLOT_LEFT;
    this.plotHeight = 0;
    this.scaleTop = 1;
    /**
     * The two ends of a drag.
     * @type {number[]}
     */
    this.drag = [];
    this.followPointer(hover, click);
    onKeys(canvas, {
      "ArrowLeft": () => chooseMoment(state.moment - 1),
      "ArrowRight": () => chooseMoment(state.moment + 1),
      "PageUp": () => chooseMoment(state.moment - Math.ceil(state.space.moments.length / 20)),
      "PageDown": () => chooseMoment(state.moment + Math.ceil(state.space.moments.length / 20)),
      "Home": () => chooseMoment(0),
      "End": () => chooseMoment(Infinity),
      "ShiftArrowLeft": () => panBy(-0.25),
      "ShiftArrowRight": () => panBy(0.25),
      "+": () => zoomBy(0.5),
      "=": () => zoomBy(0.5),
      "-": () => zoomBy(2),
      "0": zoomOut,
      "p": choosePeak,
    });
    watch(["space", "view", "moment", "site", "axis", "stacking"], () => this.redraw());
  }

  get plotWidth() {
    return Math.max(1, this.width - PLOT_LEFT - PLOT_RIGHT);
  }

  /** @param {number} time */
  xOf(time) {
    const [from, to] = placesInSight();
    return PLOT_LEFT + ((axisOnShow().placeOf(time) - from) / (to - from)) * this.plotWidth;
  }

  /** @param {number} x */
  timeAt(x) {
    const [from, to] = placesInSight();
    const share = Math.max(0, Math.min(1, (x - PLOT_LEFT) / this.plotWidth));
    return axisOnShow().timeOf(from + share * (to - from));
  }

  /** The levels of the space on show in each column of pixels. */
  columns() {
    return columnsOf(state.space, state.view, this.plotWidth,
      (share) => this.timeAt(PLOT_LEFT + share * this.plotWidth));
  }

  /** @param {number} bytes */
  yOf(bytes) {
    return PLOT_TOP + this.plotHeight * (1 - bytes / this.scaleTop);
  }

  /**
   * The time under a pointer, as precise as a pixel.
   * @param {number} x
   */
  instantAt(x) {
    return formatInstant(Math.round(this.timeAt(x)), (state.view[1] - state.view[0]) / 1000);
  }

  /**
   * The highest moment within a few pixels, so that a spike is easy to hit.
   * @param {number} x
   */
  momentAt(x) {
    const { moments } = state.space;
    let best = momentNear(state.space, this.timeAt(x));
    moments.forEach(({ time, levels }, i) => {
      const higher = levels[LIVE_LAYER] > moments[best].levels[LIVE_LAYER];
      if (higher && Math.abs(this.xOf(time) - x) <= 3) best = i;
    });
    return best;
  }

  /**
   * @param {(pointer: MouseEvent) => void} hover
   * @param {(pointer: MouseEvent) => void} [click]
   */
  followPointer(hover, click) {
    const { canvas } = this;
    const endDrag = () => {
      this.drag = [];
      this.redraw();
    };
    canvas.addEventListener("pointerdown", (pointer) => {
      if (pointer.button) return;
      this.drag = [pointer.offsetX, pointer.offsetX];
      canvas.setPointerCapture(pointer.pointerId);
    });
    canvas.addEventListener("pointermove", (pointer) => {
      hideTip();
      if (this.drag.length) {
        this.drag[1] = pointer.offsetX;
        this.redraw();
      } else if (pointer.offsetX >= PLOT_LEFT && pointer.offsetX < PLOT_LEFT + this.plotWidth) {
        hover(pointer);
      }
    });
    canvas.addEventListener("pointerup", (pointer) => {
      if (!this.drag.length) return;
      const [left, right] = this.drag.sort((a, b) => a - b);
      endDrag();
      if (right - left > 4) {
        showSpan(this.timeAt(left), this.timeAt(right));
      } else {
        chooseMoment(this.momentAt(left));
        if (click) click(pointer);
      }
    });
    canvas.addEventListener("pointercancel", endDrag);
    canvas.addEventListener("dblclick", zoomOut);
    canvas.addEventListener("wheel", (wheel) => {
      if (wheel.ctrlKey || wheel.metaKey) {
        zoomBy(Math.exp(Math.max(-50, Math.min(50, wheel.deltaY)) / 100),
          this.timeAt(wheel.offsetX));
      } else if (Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY)) {
        panBy(wheel.deltaX / this.plotWidth);
      } else {
        return;
      }
      wheel.preventDefault();
    }, { passive: false });
  }

  /**
   * Clears the canvas and draws the axes, with room for `most` bytes.
   * @param {number} plotHeight
   * @param {number} most
   * @param {number} below room under the plot
   */
  beginPlot(plotHeight, most, below = 0) {
    this.plotHeight = plotHeight;
    this.scaleTop = Math.max(1, most * 1.04);
    this.begin(PLOT_TOP + plotHeight + AXIS_HEIGHT + below);
    for (const { bytes, label } of byteTicks(this.scaleTop, plotHeight / 36)) {
      const y = Math.round(this.yOf(bytes));
      this.box("line", PLOT_LEFT, y, this.plotWidth, 1);
      this.label(label, "muted", PLOT_LEFT - 8, y, "right");
    }
    const [from, to] = placesInSight();
    for (const { place, text } of axisOnShow().ticks(from, to, this.plotWidth)) {
      const x = Math.round(PLOT_LEFT + ((place - from) / (to - from)) * this.plotWidth);
      const half = this.pen.measureText(text).width / 2;
      this.box("muted", x, PLOT_TOP + plotHeight, 1, 4);
      this.label(text, "muted", Math.min(x, this.width - half), PLOT_TOP + plotHeight + 14,
        "center");
    }
  }

  /**
   * Fills from the axis up to a level in each column.
   * @param {Float64Array} levels
   * @param {string | CanvasPattern} style
   */
  area(levels, style) {
    const { pen } = this;
    const step = this.plotWidth / levels.length;
    pen.beginPath();
    pen.moveTo(PLOT_LEFT, this.yOf(0));
    levels.forEach((bytes, x) => {
      pen.lineTo(PLOT_LEFT + x * step, this.yOf(bytes));
      pen.lineTo(PLOT_LEFT + (x + 1) * step, this.yOf(bytes));
    });
    pen.lineTo(PLOT_LEFT + this.plotWidth, this.yOf(0));
    pen.fillStyle = style;
    pen.fill();
  }

  /**
   * Draws a line of levels, each of which holds until the next, with a rim that sets it off.
   * @param {{time: number, bytes: number}[]} levels
   * @param {number[]} dashes
   */
  stairs(levels, dashes = []) {
    const { pen } = this;
    pen.save();
    pen.beginPath();
    pen.rect(PLOT_LEFT, 0, this.plotWidth, PLOT_TOP + this.plotHeight + 2);
    pen.clip();
    pen.beginPath();
    let y = this.yOf(0);
    for (const { time, bytes } of levels) {
      const x = Math.max(0, Math.min(this.width, this.xOf(time)));
      pen.lineTo(x, y);
      pen.lineTo(x, (y = this.yOf(bytes)));
    }
    pen.lineTo(this.width, y);
    pen.lineJoin = "round";
    for (const color of ["panel", "text"]) {
      pen.lineWidth = color === "panel" ? 3 : 1.5;
      pen.setLineDash(color === "panel" ? [] : dashes);
      pen.strokeStyle = themeColor(color);
      pen.stroke();
    }
    pen.restore();
  }

  /** Draws the chosen moment and a drag in progress over the plot. */
  finishPlot() {
    const x = Math.round(this.xOf(state.space.moments[state.moment].time));
    if (x >= PLOT_LEFT && x <= PLOT_LEFT + this.plotWidth) {
      const text = state.moment === state.space.peak ? "Peak" : this.instantAt(x);
      const half = this.pen.measureText(text).width / 2 + 7;
      const middle = Math.min(x, this.width - half);
      const live = this.yOf(state.space.moments[state.moment].levels[LIVE_LAYER]);
      for (let y = PLOT_TOP - 4; y < PLOT_TOP + this.plotHeight; y += 6) {
        this.box("text", x, y, 1, 3);
      }
      this.pen.beginPath();
      this.pen.arc(x + 0.5, live, 4, 0, 2 * Math.PI);
      this.pen.strokeStyle = themeColor("panel");
      this.pen.fill();
      this.pen.stroke();
      this.box("text", middle - half, 1, 2 * half, 17);
      this.label(text, "panel", middle, 10, "center");
    }
    if (this.drag.length) {
      this.pen.fillStyle = themeColor("selection");
      this.pen.fillRect(this.drag[0], PLOT_TOP, this.drag[1] - this.drag[0], this.plotHeight);
    }
  }
}
