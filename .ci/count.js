// Adds up vitest's JSON reports. A file or a suite that fails outside any test counts as one failure.
import { existsSync, readFileSync } from 'node:fs';

// A report says "success" even if a worker crashed, so the mark of the suite's exit status decides.
const suites = process.argv
  .slice(2)
  .map((path) => ({ ...JSON.parse(readFileSync(path, 'utf8')), success: !existsSync(`${path}.failed`) }));
const files = suites.flatMap((suite) => suite.testResults);
const isFailed = ({ status }) => status === 'failed';
const tests = files.flatMap((file) => file.assertionResults);
const passed = tests.filter(({ status }) => status === 'passed').length;
const failed = tests.filter(isFailed).length;
const broken =
  files.filter((file) => isFailed(file) && !file.assertionResults.some(isFailed)).length +
  suites.filter((suite) => !suite.success && !suite.testResults.some(isFailed)).length;
const skipped = tests.length - passed - failed;
if (skipped > 0) process.stdout.write(`Tests not run: ${skipped}.\n`);
process.stdout.write(`${passed} passed, ${failed + broken} failed\n`);
