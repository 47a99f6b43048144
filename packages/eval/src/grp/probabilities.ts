import { ORDERS_OF, type Players } from '@millrace/core';
import { DEFAULT_PLAYERS } from '@millrace/core/internal';

/** Turns one round's logits into probabilities, in place, and returns the log of their normaliser. */
export function softmax(logits: Float64Array): number {
  let [largest, total] = [-Infinity, 0];
  const orders = logits.length;
  for (let order = 0; order < orders; order++) largest = Math.max(largest, logits[order]);
  for (let order = 0; order < orders; order++) total += logits[order] = Math.exp(logits[order] - largest);
  for (let order = 0; order < orders; order++) logits[order] /= total;
  return largest + Math.log(total);
}

/** Fills `places` [seat, place] from the probabilities of the orders. */
export function sumByPlace(probabilities: Float64Array, players: Players, places: Float64Array): void {
  const orders = ORDERS_OF[players];
  places.fill(0);
  for (let order = 0; order < orders.length; order++) {
    for (let seat = 0; seat < players; seat++)
      places[seat * players + orders[order][seat]] += probabilities[order];
  }
}

/** [rounds][seat][place] */
export function rankProbabilities(logits: Float32Array, players: Players): number[][][] {
  const [places, orders] = [new Float64Array(players * players), ORDERS_OF[players].length];
  return Array.from({ length: logits.length / orders }, (_, round) => {
    const probabilities = Float64Array.from(logits.subarray(round * orders, (round + 1) * orders));
    softmax(probabilities);
    sumByPlace(probabilities, players, places);
    return Array.from({ length: players }, (_, seat) => [
      ...places.subarray(seat * players, (seat + 1) * players),
    ]);
  });
}

/** "E1" for round 0. Round 7 is "S4" with four players, and "W2" with three. */
export function roundName(round: number, players = DEFAULT_PLAYERS): string {
  return `${'ESWN'[Math.floor(round / players)]}${(round % players) + 1}`;
}

export const placeNames = (players: Players): string[] => ['1st', '2nd', '3rd', '4th'].slice(0, players);
