import { type Players, UserError } from '@millrace/core';
import { DEFAULT_PLAYERS, isPlayers } from '@millrace/core/internal';

export function playersAsked({ players = DEFAULT_PLAYERS }: { readonly players?: unknown }): Players {
  if (isPlayers(players)) return players;
  throw new UserError(`players must be 3 or 4, not ${JSON.stringify(players)}.`);
}
