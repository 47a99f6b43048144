import { randomFor } from '@millrace/core';

/** JSON Lines for examples/event-logs.js. Those who spend long in the cart buy. */
export function simulatedVisits(count, seed = 0) {
  const random = randomFor('visits', seed);
  const event = () => ({
    type: ['view', 'search', 'cart', 'review'][random.below(4)],
    seconds: random.below(6000) / 100,
  });
  return Array.from({ length: count }, () => {
    const events = Array.from({ length: 2 + random.below(6) }, event);
    const bought = events.some(({ type, seconds }) => type === 'cart' && seconds > 15);
    return `${JSON.stringify({ events, bought })}\n`;
  }).join('');
}
