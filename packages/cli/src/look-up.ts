// From the name that a user typed to its line in the catalog.
import { UserError } from '@millrace/core';
import { KINDS, MODELS } from './catalog.js';
import { type KindListing, type ModelListing, namesOf } from './listing.js';

function lookUp<T extends { name: string }>(listings: readonly T[], name: string, what: string): T {
  const found = listings.find((listing) => listing.name === name);
  if (found) return found;
  throw new UserError(`"${name}" is not ${what}. Choose from: ${namesOf(listings).join(', ')}.`);
}

export const modelNamed = (name: string): ModelListing => lookUp(MODELS, name, 'a model');

export const kindNamed = (name: string): KindListing => lookUp(KINDS, name, 'a kind of data');

export const kindsOf = (model: { name: string }): string[] => namesOf(modelNamed(model.name).kinds);
