// Adds up one predictor's metrics from its logits.
import { ORDERS_OF, type PackedBatch, type Players } from '@millrace/core';
import { sum } from '@millrace/core/internal';
import { firstLargest } from '../largest.js';
import { roundName, softmax, sumByPlace } from './probabilities.js';

const ROUNDS = 16;
const CALIBRATION_BINS = 20;

export type GrpMetrics = {
  /** Mean cross-entropy of the finishing order, in nats. */
  readonly loss: number;
  /** How often the likeliest of the orders is the true one. */
  readonly accuracy: number;
  /** How often a seat's likeliest place is its true one. */
  readonly seat_accuracy: number;
  readonly loss_by_round: Readonly<Record<string, number>>;
  /** How many rounds were scored. */
  readonly rounds: number;
};

export class Scorecard {
  private readonly losses = new Float64Array(ROUNDS);
  private readonly counts = new Float64Array(ROUNDS);
  private readonly bins = Array.from({ length: CALIBRATION_BINS }, () => ({
    count: 0,
    predicted: 0,
    happened: 0,
  }));
  private ordersRight = 0;
  private seatsRight = 0;

  constructor(private readonly players: Players) {}

  add(logits: Float32Array, { values, width, labels }: PackedBatch): void {
    const { players } = this;
    const orders = ORDERS_OF[players];
    const [probabilities, places] = [new Float64Array(orders.length), new Float64Array(players * players)];
    labels.forEach((label, row) => {
      const round = values[row * width];
      for (let order = 0; order < orders.length; order++)
        probabilities[order] = logits[row * orders.length + order];
      this.losses[round] += softmax(probabilities) - logits[row * orders.length + label];
      this.counts[round]++;
      if (firstLargest(probabilities) === label) this.ordersRight++;
      sumByPlace(probabilities, players, places);
      for (let seat = 0; seat < players; seat++) {
        const truePlace = orders[label][seat];
        if (firstLargest(places, seat * players, players) === truePlace) this.seatsRight++;
        for (let place = 0; place < players; place++)
          this.addToBin(places[seat * players + place], place === truePlace);
      }
    });
  }

  get metrics(): GrpMetrics {
    const rounds = sum(this.counts);
    const byRound = [...this.counts].flatMap((count, round) =>
      count ? [[roundName(round, this.players), this.losses[round] / count] as const] : [],
    );
    return {
      loss: sum(this.losses) / rounds,
      accuracy: this.ordersRight / rounds,
      seat_accuracy: this.seatsRight / (this.players * rounds),
      loss_by_round: Object.fromEntries(byRound),
      rounds,
    };
  }

  /** Pairs of a predicted probability of a place and how often that place came true. */
  get calibration(): [number, number][] {
    return this.bins
      .filter(({ count }) => count > 0)
      .map(({ count, predicted, happened }) => [predicted / count, happened / count]);
  }

  private addToBin(probability: number, happened: boolean): void {
    const bin = this.bins[Math.min(CALIBRATION_BINS - 1, Math.floor(probability * CALIBRATION_BINS) || 0)];
    bin.count++;
    bin.predicted += probability;
    bin.happened += Number(happened);
  }
}
