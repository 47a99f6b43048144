await withRanks(async (ranks) => {
  await useDevice({ threads: ranks.cores, localRank: ranks.localRank });
  const model = new Grp();
  const validate = (_, signal) => meanScores(model, heldOut, signal, ranks);
  const events = train({ model, data, validate, out, settings, ranks }).pipe(metricsLog(out));
  await lastValueFrom(events, { defaultValue: undefined }); // only rank 0 has events
});
