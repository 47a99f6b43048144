// Formats that would pass for delimited text and be misread, known by how they start.

const FORMATS: readonly (readonly [start: RegExp, name: string, wayOut: string])[] = [
  [/^(%.*\n\s*)*@relation\s/i, 'an ARFF file', 'Save it as CSV, as Weka can'],
  [
    /^%%MatrixMarket/,
    'a Matrix Market file',
    'Remove the lines up to that of its sizes, which leaves a table',
  ],
  [/^<(\?xml|!doctype|html|graphml|gexf)\b/i, 'XML or HTML', 'Save its data as CSV'],
  [/^(\[\s*)?\{\s*"[^"\n]*"\s*:/, 'JSON', 'Save its data as CSV'],
  [/^(Creator .*\n)?graph\s*\[/, 'a GML file', 'Save its edges as CSV'],
  [/^\*vertices\s+\d/i, 'a Pajek file', 'Save its edges as CSV'],
  [/^([-+\d.]+( (qid|\d+):[-+\d.e]+)+ *\n){3}/, "in LIBSVM's format", 'Save it as CSV'],
];

/** Completes a sentence that starts with the file's name, if the text is in such a format. */
export function otherFormatOf(start: string): string | undefined {
  const text = start.slice(0, 2 ** 15).trimStart();
  const [, name, wayOut] = FORMATS.find(([pattern]) => pattern.test(text)) ?? [];
  return name && `is ${name}, which is not read as a table. ${wayOut}`;
}
