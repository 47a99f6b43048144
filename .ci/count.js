// Adds up vitest's JSON reports. A file or a suite that fails outside any test counts as one failure.
import { existsSync, readFileSync } from 'node:fs';

// A suite has NAME.json, and NAME.PART.json for each further run of vitest.
const reports = process.argv.slice(2).map((path) => ({
  suite: path.replace(/(\.\w+)?\.json$/, '.json'),
  files: JSON.parse(readFileSync(path, 'utf8')).testResults,
}));
const filesOf = (name) => reports.filter(({ suite }) => suite === name).flatMap(({ files }) => files);
const suites = [...new Set(reports.map(({ suite }) => suite))];
const files = suites.flatMap(filesOf);
const isFailed = ({ status }) => status === 'failed';
const tests = files.flatMap((file) => file.assertionResults);
const passed = tests.filter(({ status }) => status === 'passed').length;
const failed = tests.filter(isFailed).length;
// A report says "success" even if a worker crashed, so the mark of the suite's exit status decides.
const broken =
  files.filter((file) => isFailed(file) && !file.assertionResults.some(isFailed)).length +
  suites.filter((suite) => existsSync(`${suite}.failed`) && !filesOf(suite).some(isFailed)).length;
const skipped = tests.length - passed - failed;
if (skipped > 0) process.stdout.write(`Tests not run: ${skipped}.\n`);
process.stdout.write(`${passed} passed, ${failed + broken} failed\n`);
