// Choosing a range of a timeline, or a place to play from, by pointer or by keyboard.

const DRAG_PIXELS = 5;
const SCROLL_MILLISECONDS = 40; // between steps, while a drag is past either edge
const SECONDS_WITHOUT_BARS = 2;

export function chooseByPointer(timeline, surface) {
  surface.onpointerdown = (down) => {
    if (down.button) return;
    const anchor = timeline.timeAt(down.clientX);
    let range, pointer;
    const stretch = () => {
      const [start, end] = [anchor, timeline.timeAt(pointer.clientX)].sort((a, b) => a - b);
      timeline.showRange((range = pointer.altKey ? { start, end } : timeline.wholeBars(start, end)));
    };
    const scrolling = setInterval(() => {
      if (!range) return;
      const { left, right } = timeline.scroller.getBoundingClientRect();
      timeline.scroller.scrollLeft += Math.max(pointer.clientX - right, 0) + Math.min(pointer.clientX - left, 0);
      stretch();
    }, SCROLL_MILLISECONDS);
    surface.setPointerCapture(down.pointerId);
    surface.onpointermove = (event) => {
      pointer = event;
      if (timeline.onChoose && (range || Math.abs(event.clientX - down.clientX) >= DRAG_PIXELS)) stretch();
    };
    surface.onpointerup = surface.onpointercancel = ({ type }) => {
      clearInterval(scrolling);
      surface.onpointermove = surface.onpointerup = surface.onpointercancel = null;
      if (range) timeline.onChoose(range);
      else if (type === "pointerup") timeline.seek(anchor);
    };
  };
}

export function chooseByKeys(timeline, surface) {
  let anchor = null; // the step at which Shift was first held
  let head;
  surface.onblur = () => (anchor = null);
  surface.onkeydown = (event) => {
    if (event.key === "Escape") {
      anchor = null;
      return timeline.onChoose?.(null);
    }
    const move = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (!move || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const steps = stepsOf(timeline.shown);
    const within = (index) => Math.min(Math.max(index, 0), steps.length - 1);
    const here = steps.findLastIndex((step) => step.start <= timeline.audio.currentTime + 0.01);
    if (!event.shiftKey || !timeline.onChoose) {
      anchor = null;
      return timeline.seek(steps[within(here + move)].start);
    }
    // The first press takes the bar that is playing.
    head = anchor === null && Math.abs(move) === 1 ? here : within((anchor === null ? here : head) + move);
    anchor ??= here;
    const [first, last] = [steps[Math.min(anchor, head)], steps[Math.max(anchor, head)]];
    timeline.reveal(steps[head].start);
    timeline.onChoose({ start: first.start, end: last.end, first: first.number, last: last.number });
  };
}

function stepsOf({ bars, seconds }) {
  if (bars.length) return bars;
  return Array.from({ length: Math.ceil(seconds / SECONDS_WITHOUT_BARS) }, (_, index) => ({
    start: index * SECONDS_WITHOUT_BARS,
    end: Math.min((index + 1) * SECONDS_WITHOUT_BARS, seconds),
  }));
}
