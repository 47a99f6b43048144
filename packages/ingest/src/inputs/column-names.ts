// What the name of a column or a file says about it.

/** `PassengerId`, `passenger_id` and `passenger ID` all give passenger and id. */
export const wordsOf = (name: string): string[] =>
  name
    .replace(/(\p{Ll})(\p{Lu})/gu, '$1 $2')
    .toLowerCase()
    .match(/\p{L}+|\d+/gu) ?? [];

const ID =
  /^((user|customer|patient|subject|sample|record|row|order|item|doc|image|node)?id|u?uid|guid|key|idx)$/;

export function isIdName(name: string): boolean {
  const words = wordsOf(name);
  return words.at(0) === 'id' || ID.test(words.at(-1) ?? '');
}

/** The names that pandas and R give their row labels. */
export const isRowLabel = (name: string): boolean =>
  /^(Unnamed: 0(\.\d+)?|__index_level_\d+__|rownames)$/.test(name);

/** Competitions ship a file of made-up answers in the form that they expect. */
export const isSubmission = (fileName: string): boolean => wordsOf(fileName).includes('submission');
