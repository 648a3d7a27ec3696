mod repairs;
mod round_trips;
