// Ids that have been through a spreadsheet or pandas, which take them for numbers.

/** 6714; 6714.0, as pandas writes a column that has a gap; 6,714 or 6 714; or what `np.savetxt` makes of it. */
const WHOLE_NUMBER = /^(\d+(\.0+)?|\d{1,3}([, \u00a0\u202f]\d{3})*|\d\.\d{18}e\+(0\d|1[0-4]))$/;
const LOST = /^(#[A-Z\d/]+[!?]|#?N\/A|n\/a|NaN|\d\.\d+E\+\d+)$/;

/** Why a cell is no id, if it is none. */
export function whyNoId(cell: string): string | undefined {
  if (!cell) return 'an id is empty';
  if (!LOST.test(cell)) return undefined;
  return cell.includes('+')
    ? `the id ${cell} has been rounded by a spreadsheet`
    : `an id is missing (${cell})`;
}

export const areWholeNumbers = (ids: readonly string[]): boolean => ids.every((id) => WHOLE_NUMBER.test(id));

export function unformatted(id: string): string {
  if (!WHOLE_NUMBER.test(id)) return id;
  return id.includes('e') ? String(Number(id)) : id.replace(/\.0+$|\D/g, '');
}
