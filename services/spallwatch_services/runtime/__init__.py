"""What every service stands on: topics, stages, and the loop that joins a stage to Kafka."""
