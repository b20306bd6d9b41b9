// Plotly lets a chart's labels overlap. This gives each a free place beside its point, or leaves it out.
// Everything here is in pixels, from the plot's top left.

const halfHeight = 8;
const halfCharacter = 3;

const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

export const boxAround = ([x, y], dx, dy) => ({ left: x - dx, right: x + dx, top: y - dy, bottom: y + dy });

// `labels` are { text, at }, the weightiest first, and `obstacles` are boxes. Those that fit get an `offset`.
export function placeLabels(labels, obstacles, [width, height]) {
  const taken = [...obstacles];
  const isFree = (box) =>
    box.left > 0 &&
    box.right < width &&
    box.top > 0 &&
    box.bottom < height &&
    !taken.some((other) => overlap(box, other));
  return labels.flatMap((label) => {
    const [x, y] = label.at;
    const half = label.text.length * halfCharacter + 3;
    const boxAt = ([dx, dy]) => boxAround([x + dx, y + dy], half, halfHeight);
    const aboveAndBelow = [-17, 17, -34, 34].flatMap((dy) => [0, half - 10, 10 - half].map((dx) => [dx, dy]));
    const offset = [[half + 10, 0], [-half - 10, 0], ...aboveAndBelow].find((each) => isFree(boxAt(each)));
    if (!offset) return [];
    // The second box keeps later labels off the line that leads to this one.
    taken.push(boxAt(offset), boxAround([x, y + offset[1] / 2], 4, Math.abs(offset[1]) / 2));
    return [{ ...label, offset }];
  });
}
