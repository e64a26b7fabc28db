-- A plugin. Edit it while the host runs: its next event goes to the new code, with the same store.
return function(store, event)
  local visits = (store:fetch(event) or 0) + 1
  store:save(event, visits)
  return ("%s, %s (%d)"):format(settings.greeting, event, visits)
end
