import fc from 'fast-check';
import { planArena } from '../../../lib/compiler/program/arena';

const scratch = (size) => ({ role: 'scratch', size });

test.each([1, 2 ** 16])('slots of about %i words that are live together never overlap', (unit) => {
  const step = fc.tuple(
    fc.integer({ min: 1, max: 60 * unit }),
    fc.array(fc.nat(), { maxLength: 3 }),
  );
  const property = fc.property(fc.array(step, { size: 'large', maxLength: 50 }), (steps) => {
    const slots = steps.map(([size]) => scratch(size));
    const commands = steps.map(([, reads], i) => ({
      reads: i > 0 ? reads.map((back) => slots[i - 1 - (back % i)]) : [],
      writes: slots[i],
    }));
    const { offsets, size } = planArena(commands);
    commands.forEach((_, now) => {
      const isRead = (slot) => commands.slice(now).some(({ reads }) => reads.includes(slot));
      const live = [...slots.slice(0, now).filter(isRead), slots[now]];
      live.sort((a, b) => offsets.get(a) - offsets.get(b));
      const fits = (slot, i) =>
        offsets.get(slot) % 16 === 0 &&
        offsets.get(slot) + slot.size <= (offsets.get(live[i + 1]) ?? size);
      expect(live.every(fits)).toBe(true);
    });
  });
  fc.assert(property, { seed: 1 });
});

test('a chain of growing slots needs room for only the last two', () => {
  const slots = [1, 2, 3, 4, 5].map((size) => scratch(size * 2 ** 20));
  const commands = slots.map((writes, i) => ({ reads: slots.slice(0, i).slice(-1), writes }));
  expect(planArena(commands).size).toBe(9 * 2 ** 20);
});
