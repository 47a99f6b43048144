// The flags and examples that belong to one kind or model.
import { type Command, Option } from 'commander';
import { KINDS, MODELS } from './catalog.js';
import type { Listing, Usage } from './listing.js';

const LISTINGS: readonly Listing<string>[] = [...KINDS, ...MODELS];

function usagesOf(command: Command): Required<Usage & { owner: string }>[] {
  return LISTINGS.map(({ name, usage }) => ({
    owner: name,
    flags: [],
    examples: [],
    ...usage[command.name()],
  }));
}

function ownersOf(command: Command, { long }: Option): string[] {
  return usagesOf(command)
    .filter(({ flags }) => flags.some(([usage]) => new Option(usage).long === long))
    .map(({ owner }) => owner);
}

export const ownExamples = (command: Command): string[] =>
  usagesOf(command).flatMap(({ examples }) => examples);

export function addOwnFlags(command: Command): void {
  for (const [usage, description, parse] of usagesOf(command).flatMap(({ flags }) => flags)) {
    const option = new Option(usage, description);
    if (command.options.some(({ long }) => long === option.long)) continue;
    if (parse) option.argParser(parse);
    command.addOption(option.helpGroup(`For ${ownersOf(command, option).join(', ')}:`));
  }
}

export function refuseOthersFlags(command: Command, owner: string): void {
  for (const option of command.options) {
    if (command.getOptionValueSource(option.attributeName()) !== 'cli') continue;
    const owners = ownersOf(command, option);
    if (owners.length > 0 && !owners.includes(owner))
      command.error(`Error: ${option.long} is for ${owners.join(' and ')}, not for ${owner}.`);
  }
}
