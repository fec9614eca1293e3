"""What the message-passing algorithms share: schedules joined to the engine."""
