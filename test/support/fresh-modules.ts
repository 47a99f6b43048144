// For test files that share a process: each evaluates our sources anew, and only the dependencies stay loaded.
import { vi } from 'vitest';

vi.resetModules();
