import { main } from '@millrace/cli';

process.exitCode = await main(['sample', 'table', '--count', '50', '--out', 'tables', '--json']);
