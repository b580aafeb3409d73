"""npm, pnpm and Yarn projects."""
